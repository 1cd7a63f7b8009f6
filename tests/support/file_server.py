"""Debian's smbd on the nodes of a Site, with one share that guests may use."""
import re
import subprocess

from tests.support.network import CLIENT
from tools.cluster import wait_for

SHARE = "data"
SMB_PORT = 445
SMB_CONF = """[global]
clustering = yes
netbios name = CLUSTER
server role = standalone server
map to guest = bad user
smb ports = {port}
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
    (share / "pnn").touch()
    for node in site.nodes:
        home = node.base / "samba"
        home.mkdir()
        (home / "smb.conf").write_text(SMB_CONF.format(home=home, name=SHARE, port=SMB_PORT))
        (node.base / "all-of-run/share").mkdir()
        node.mount(home / "smb.conf", "/etc/samba/smb.conf")
        node.mount(home, "/var/log/samba")
        node.mount(share, "/run/share")  # Guests may not enter the directories above it.
        (home / "pnn").write_text(f"node {node.pnn}\n")
        node.mount(home / "pnn", "/run/share/pnn")
        subprocess.run([*node.prefix, "smbd", "--daemon"], env=node.env, check=True,
                       stdin=subprocess.DEVNULL)
        wait_for(f"smbd on node {node.pnn}", lambda: node.run("ss", "-Hltn", f"sport = {SMB_PORT}"))
    return share


def smb_served_by(site, address):
    """Has smbclient log on and read a file, which names the node. None if that fails."""
    done = subprocess.run(
        [*site.network.prefix(CLIENT), "smbclient", "--configfile", "/dev/null", "--no-pass",
         "--port", str(SMB_PORT), f"//{address}/{SHARE}", "--command", "get pnn -"],
        stdin=subprocess.DEVNULL, capture_output=True, text=True)
    named = re.search(r"^node (\d+)$", done.stdout, re.M)
    return named and int(named[1])
