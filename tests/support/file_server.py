"""Debian's smbd on the nodes of a Site, with one share that guests may use."""
import subprocess

from tools.cluster import wait_for

SHARE = "data"
SMB_CONF = """[global]
clustering = yes
netbios name = CLUSTER
server role = standalone server
map to guest = bad user
smb ports = 445
disable netbios = yes
load printers = no
disable spoolss = yes
log file = {home}/log
private dir = {home}
lock directory = {home}
state directory = {home}
cache directory = {home}
pid directory = {home}
ncalrpc dir = {home}/rpc
[{name}]
path = /run/share
guest ok = yes
read only = no
"""


def start_smbd(site):
    """Once the nodes are healthy. Returns the directory of the share; smbd ends with the site."""
    share = site[0].base.parent / "share"
    share.mkdir()
    share.chmod(0o777)
    for node in site.nodes:
        home = node.base / "samba"
        home.mkdir()
        (home / "smb.conf").write_text(SMB_CONF.format(home=home, name=SHARE))
        (node.base / "all-of-run/share").mkdir()
        node.mount(home / "smb.conf", "/etc/samba/smb.conf")
        node.mount(home, "/var/log/samba")
        node.mount(share, "/run/share")  # Guests may not enter the directories above it.
        subprocess.run([*node.prefix, "smbd", "--daemon"], env=node.env, check=True,
                       stdin=subprocess.DEVNULL)
        wait_for(f"smbd on node {node.pnn}", lambda: node.run("ss", "-Hltn", "sport = 445"))
    return share
