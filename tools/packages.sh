# shellcheck shell=bash
# Sourced by ./dev: the Debian packages that each command needs, and their installation.

# shellcheck disable=SC2034
{
	BUILD_PACKAGES=(gcc libc6-dev pkg-config python3 libtalloc-dev libtevent-dev libibverbs-dev
		librdmacm-dev ibverbs-providers libpopt-dev libjansson-dev libgnutls28-dev libtdb-dev
		nettle-dev libmnl-dev libmicrohttpd-dev libncurses-dev)
	PACKAGE_PACKAGES=(build-essential debhelper git lowdown)
	LAB_PACKAGES=(qemu-system-x86 busybox-static cpio kmod iproute2 xz-utils zstd perftest)
	LINT_PACKAGES=(clang-format clang-tidy flake8 mypy shellcheck git libcmocka-dev)
	TEST_PACKAGES=(libcmocka-dev python3-pytest python3-pytest-timeout python3-pytest-xdist
		ctdb iproute2 nftables spin procps samba samba-common-bin smbclient samba-testsuite
		ethtool iptables "${PACKAGE_PACKAGES[@]}" curl lintian logrotate mandoc prometheus systemd tmux)
	FUZZ_PACKAGES=(clang libclang-rt-dev libcmocka-dev)
	BENCH_PACKAGES=(ctdb iproute2 samba samba-common-bin smbclient samba-testsuite ethtool
		iptables)
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "this needs root, and there is no sudo: $*"
	fi
}

is_installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# Maintainer scripts start and enable services through these four programs. Stand-ins that do
# nothing, first on dpkg's path, prevent that and leave the machine's own policy as it is.
install_without_services() {
	local stand_ins name status=0
	stand_ins=$(mktemp -d)
	for name in invoke-rc.d update-rc.d deb-systemd-invoke deb-systemd-helper; do
		ln -s /bin/true "$stand_ins/$name"
	done
	as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get install -qq -y \
		--no-install-recommends -o "DPkg::Path=$stand_ins:/usr/sbin:/usr/bin:/sbin:/bin" \
		"$@" >/dev/null || status=$?
	rm -r "$stand_ins"
	return $status
}

need_packages() {
	local package missing=()
	if ! command -v dpkg-query >/dev/null; then
		say "this is not Debian; assuming the equivalents of: $*"
		return
	fi
	for package in $(printf '%s\n' "$@" | sort -u); do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	say "installing ${missing[*]} (no service is started)"
	as_root apt-get update -qq
	install_without_services "${missing[@]}" || die "could not install: ${missing[*]}"
}

# Downloads need package lists, which a fresh machine may lack even if nothing is to install.
need_package_lists() {
	apt-cache show "$1" &>/dev/null || as_root apt-get update -qq
}
