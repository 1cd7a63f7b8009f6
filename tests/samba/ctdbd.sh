#!/bin/sh
# What the rig starts as ctdbd: $RIG_CTDBD in the foreground, so that its reports and its exit
# status reach the node's console log.
set -u

if [ "$RIG_LINKS" = ib ]; then
	# The lab's RDMA devices have their own addresses, and work in no other network namespace.
	sed -i 's/192\.0\.2\.10/10.77.0.1/; s/192\.0\.2\.11/10.77.0.2/; s/192\.0\.2\.12/10.77.0.3/' \
		"$CTDB_BASE/nodes" "$CTDB_BASE/ctdb.conf"
	printf '%s\n' '[cluster]' 'links = ib' 'failure timeout = 30s' >>"$CTDB_BASE/ctdb.conf"
	: >"$CTDB_BASE/public_addresses" # Their interface stays behind.
	set -- nsenter --net="$RIG_NETWORK" setpriv --pdeathsig KILL
fi
"$@" "$RIG_CTDBD" -i || echo "ctdbd has failed with status $?"
