#!/bin/sh
# Passes init, setup, startup, healthy or unhealthy on to each executable *.script in
# events/notification.

for script in "$(dirname "$0")"/events/notification/*.script; do
	if [ -x "$script" ]; then
		"$script" "$1" || echo "$script $1 has failed with status $?"
	fi
done
