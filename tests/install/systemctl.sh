#!/bin/bash
# Stands in for systemctl on a machine without systemd. It knows just enough of the two units.
set -eu
name=${*: -1}
unit=/lib/systemd/system/$name.service
pid_file=/run/ctdb/ctdbd.pid
ctdb=$(type -P ferry-ctdb || echo ctdb)

setting() { sed -n "s/^$1=//p" "$unit"; }
is_running() { pgrep --logpidfile --pidfile $pid_file &>/dev/null; }

# shellcheck disable=SC2046
start() {
	(cd /var/lib && mkdir -p . $(setting StateDirectory))
	(cd /var/log && mkdir -p . $(setting LogsDirectory))
	(cd /run && mkdir -p . $(setting RuntimeDirectory))
	env $(setting Environment) setsid -f $(setting ExecStart) </dev/null &>>/var/log/console
	until [[ -S /run/ctdb/ctdbd.socket ]] && "$ctdb" pnn &>/dev/null; do sleep 0.1; done
}

stop() {
	is_running || return 0
	if [[ $(setting ExecStop) ]]; then
		sh -c "$(setting ExecStop)"
	else
		kill "$(<$pid_file)"
	fi
	while is_running || [[ $(ss -Hxl src /run/ctdb/eventd.socket) ]]; do sleep 0.1; done
}

[[ $name == ferry || $name == ctdb ]] || exit 0
case $1 in
enable) start ;;
disable) stop ;;
restart) stop && start ;;
*) exit 1 ;;
esac
