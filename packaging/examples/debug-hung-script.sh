#!/bin/sh
# For `[event] debug script`: logs the processes of an event script that has run out of time.
# They have been stopped (state T), unless they are stuck in the kernel (state D).

echo "The $2 event has timed out in these processes:"
ps -e -ww -o pgid=,pid=,stat=,args= | while read -r group pid state command; do
	[ "$group" = "$1" ] || continue
	echo "$pid $state $command"
	case $state in
	D*) cat "/proc/$pid/stack" ;;
	esac
done
