# shellcheck shell=sh
# What the scripts in legacy/ share. They find this file through the links that enable them.

CTDB_BASE=${CTDB_BASE:-/etc/ctdb}
CTDB=${CTDB:-ctdb}
PATH=$PATH:/usr/sbin:/sbin

if [ -r "$CTDB_BASE/script.options" ]; then
	# shellcheck source=/dev/null
	. "$CTDB_BASE/script.options"
fi

die() {
	echo "$*"
	exit 1
}

# control_service start|stop NAME
control_service() {
	if [ -d /run/systemd/system ]; then
		systemctl "$1" "$2"
	else
		service "$2" "$1"
	fi || die "cannot $1 the service $2"
}

# manage_service EVENT NAME CHECK: the command CHECK fails, and says why, unless the service works.
manage_service() {
	case $1 in
	startup)
		control_service start "$2"
		# The first monitor event comes at once, so give the service five seconds to settle.
		patience=50
		until [ $patience -eq 0 ] || ("$3") >/dev/null 2>&1; do
			patience=$((patience - 1))
			sleep 0.1
		done
		;;
	monitor) "$3" ;;
	shutdown) control_service stop "$2" ;;
	esac
}
