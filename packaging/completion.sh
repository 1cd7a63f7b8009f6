# shellcheck shell=bash
# Bash completion for ctdb. The commands and their arguments are read from `ctdb help`.

# _ferry_choices PROGRAM COMMAND POSITION: what that argument can be, or FILE or DIRECTORY.
_ferry_choices() {
	local usage
	read -ra usage < <("$1" help "$2" 2>/dev/null | tr -d '[].')
	case $2:${usage[$3 + 2]-} in
	*:FILE | *:OUT) echo FILE ;;
	*:DIRECTORY) echo DIRECTORY ;;
	*:DB | detach:*) "$1" -t 1 -X getdbmap | tail -n +2 | cut -d '|' -f 3 ;;
	?etvar:NAME) "$1" -t 1 listvars | cut -d ' ' -f 1 ;;
	*:ADDRESS) "$1" -t 1 -X ip | tail -n +2 | cut -d '|' -f 2 ;;
	*:PNN | *:all\|PNN,) _ferry_nodes "$1" ;;
	*:COMMAND) _ferry_commands "$1" ;;
	*:LEVEL) echo ERROR WARNING NOTICE INFO DEBUG ;;
	*:KIND) echo persistent replicated readonly sticky ;;
	*:CHANGE) echo add drop open close ;;
	*:[[:lower:]]*) echo "${usage[$3 + 2]//|/ }" ;;
	esac 2>/dev/null
}

_ferry_commands() { "$1" help | sed -n 's/^  \([a-z][^ ]*\) .*/\1/p'; }
_ferry_nodes() { "$1" -X listnodes 2>/dev/null | cut -d '|' -f 2; }

_ferry_ctdb() {
	local program=$1 typed=$2 previous=$3 words=() word choices i
	for ((i = 1; i < COMP_CWORD; i++)); do
		case ${COMP_WORDS[i]} in
		-[ntTxd] | --node | --timelimit | --maxruntime | --separator | --debug)
			[[ ${COMP_WORDS[++i]} != = ]] || ((i++))
			;;
		-*) ;;
		*) words+=("${COMP_WORDS[i]}") ;;
		esac
	done
	case $previous:$typed:${#words[@]} in
	-n:* | --node:*) choices="all $(_ferry_nodes "$program")" ;;
	-d:* | --debug:*) choices=$(_ferry_choices "$program" setdebug 1) ;;
	-[tTx]:*) choices= ;;
	*:-*) choices=$("$program" help | grep '^  -' | grep -oE -- ' --?[[:alpha:]]+' | sort -u) ;;
	*:0) choices=$(_ferry_commands "$program") ;;
	*) choices=$(_ferry_choices "$program" "${words[0]}" ${#words[@]}) ;;
	esac

	COMPREPLY=()
	case $choices in
	FILE) compopt -o default 2>/dev/null ;;
	DIRECTORY) compopt -o dirnames 2>/dev/null ;;
	*)
		# Not `compgen -W`, which would run what a database's name holds in $( ).
		while read -r word; do
			[[ -z $word || $word != "$typed"* ]] || COMPREPLY+=("$(printf %q "$word")")
		done <<<"${choices// /$'\n'}"
		;;
	esac
}

complete -F _ferry_ctdb ctdb ferry-ctdb
