# shellcheck shell=bash
# Sourced by ./dev: finds waf, which Debian 12 does not package, and runs it.

WAF_CACHE=${WAF_CACHE:-$TOP/.cache/waf}

waf_from_conda() {
	command -v micromamba >/dev/null || return 1
	say "fetching waf from conda-forge"
	micromamba create -q -y -p "$1/conda" -c conda-forge --no-deps waf >&2 || return 1
	"$PYTHON" "$1/conda/bin/waf" --version >/dev/null || return 1
	ln -s conda/bin/waf "$1/waf"
}

# xmds2 ships waflib without the launcher.
waf_from_debian() {
	say "taking waf out of Debian's xmds2 archive"
	need_package_lists xmds2
	(cd "$1" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download xmds2 >&2) || return 1
	dpkg -x "$1"/xmds2_*.deb "$1/xmds2" || return 1
	cat >"$1/waf" <<-'END'
		import os, sys
		home = os.path.dirname(__file__) + "/xmds2/usr/lib/python3/dist-packages/xpdeint/waf"
		sys.path.insert(0, home)
		from waflib import Context, Scripting
		Scripting.waf_entry_point(os.getcwd(), Context.WAFVERSION, home)
	END
}

fetch_waf() {
	[[ ! -e $WAF_CACHE/waf ]] || return 0
	rm -rf "$WAF_CACHE"
	mkdir "$WAF_CACHE"
	waf_from_conda "$WAF_CACHE" || waf_from_debian "$WAF_CACHE"
}

run_waf() {
	if type -P waf >/dev/null; then
		waf "$@"
		return
	fi
	mkdir -p "${WAF_CACHE%/*}"
	# Two runs at once would write through each other's link, into micromamba's own cache.
	{ flock 9 && fetch_waf; } 9>"$WAF_CACHE.lock" || die "cannot get waf; put it on PATH"
	"$PYTHON" "$WAF_CACHE/waf" "$@"
}

# compile VARIANT...: configures when the build description or the packages have changed.
compile() {
	local stamp=build/configured log
	if [[ ! -e $stamp || wscript -nt $stamp || /var/lib/dpkg/status -nt $stamp ]] ||
		! compgen -G '.lock-waf*' >/dev/null; then
		log=$(run_waf configure) || die "configuring failed:"$'\n'"$log"
		touch "$stamp"
	fi
	say "building"
	run_waf "$@" >/dev/null
}
