# shellcheck shell=bash
# Sourced by ./dev: the format, lint and type checks.

# sources PATTERN...: the project's files, committed or not.
sources() {
	local pattern
	for pattern; do
		find . \( -name build -o -name .cache -o -name .git \) -prune -o \
			-type f -path "./$pattern" -printf '%P\n'
	done | sort
}

lint_format() {
	sources '*.[ch]' | xargs clang-format --dry-run -Werror
}

lint_tidy() {
	sources '*.c' | xargs -P "$(nproc)" -I{} clang-tidy --quiet {} -- \
		-std=gnu11 -I. -D_GNU_SOURCE '-DFERRY_VERSION="0"' -fno-caret-diagnostics
}

lint_shell() {
	sources '*.sh' '*.script' dev .ci/run tests/lab/rdma-vm 'tests/lab/samba-cluster*' |
		xargs shellcheck -x
}

lint_python() {
	sources '*.py' wscript | xargs "$PYTHON" -m flake8
}

lint_types() {
	sources 'tools/*.py' 'tests/bench/*.py' wscript | grep -v '/test_' |
		xargs "$PYTHON" -m mypy --no-error-summary --scripts-are-modules \
			--explicit-package-bases
}

lint_all() {
	local linter status=0
	for linter in format tidy shell python types; do
		say "checking: $linter"
		"lint_$linter" || status=1
	done
	return $status
}
