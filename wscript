"""The build. `build` fills build/bin; `sanitize` fills build/sanitize/bin and adds the C tests;
`fuzz` and `fuzz_quick` fill build/fuzz*/bin; `product` makes only what is installed."""
import re
from typing import Any

from waflib.Build import BuildContext

APPNAME = "ferry"
VERSION = "0.1.0"
LIBRARY_VERSION = "1.0.0"  # The first number is in the sonames.
top = "."
out = "build"

PACKAGES = ["talloc", "tevent", "tdb", "libibverbs", "librdmacm", "popt", "jansson", "gnutls",
            "nettle", "libmnl", "libmicrohttpd", "ncursesw"]
WARNINGS = ["-Wall", "-Wextra", "-Werror", "-Wshadow", "-Wformat=2", "-Wvla",
            "-Wstrict-prototypes", "-Wmissing-prototypes"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

# tests/fuzz/daemon stands in for these, and no target needs the rest.
NOT_FUZZED = """common/clock.c common/random.c common/timer.c common/unix_socket.c common/acceptor.c
    server/main.c server/service/process.c server/service/spin.c server/link/ib.c
    server/link/tcp.c server/link/knock.c
    server/membership/store.c server/membership/child.c server/membership/channel.c
    server/membership/guard/* server/membership/keeper/* server/database/clerk/*"""

# Tracing the comparisons of these would take most of a fuzzer's time.
BUSY_LOOPS = "common/nearest.c server/membership/*.c server/membership/machine/*.c"


class Sanitize(BuildContext):  # type: ignore[misc]
    """builds everything, tests included, with ASan and UBSan"""
    cmd = "sanitize"
    variant = "sanitize"


class Fuzz(BuildContext):  # type: ignore[misc]
    """builds the fuzz targets, with clang"""
    cmd = "fuzz"
    variant = "fuzz"
    fun = "build_fuzz"


class FuzzQuick(Fuzz):
    """builds them for a brief run: unoptimised, which takes far less time"""
    cmd = "fuzz_quick"
    variant = "fuzz_quick"


class Product(BuildContext):  # type: ignore[misc]
    """builds the programs and the shared libraries, without the tests' helpers"""
    cmd = "product"


def options(opt: Any) -> None:
    opt.load("compiler_c")


def configure(conf: Any) -> None:
    conf.load("compiler_c")
    for package in PACKAGES + ["cmocka"]:
        conf.check_cfg(package=package, uselib_store=package, args="--cflags --libs",
                       mandatory=package in PACKAGES)
    conf.env.DEFINES += ["_GNU_SOURCE", f'FERRY_VERSION="{VERSION}"']
    conf.env.CFLAGS += ["-std=gnu11", "-g", "-fPIC"] + WARNINGS
    conf.env.LINKFLAGS += ["-Wl,--as-needed", "-Wl,-z,relro,-z,now"]
    portable = conf.env.derive().detach()
    if conf.env.CC_NAME == "gcc":
        # GCC 12 can reorder the stores of a loop that moves the elements of a circular list.
        conf.env.CFLAGS += ["-fno-tree-loop-im"]
    plain = conf.env.derive().detach()

    conf.env.CFLAGS += ["-O2", "-D_FORTIFY_SOURCE=2", "-fstack-protector-strong"]

    conf.setenv("sanitize", plain)
    conf.env.CFLAGS += ["-O1", "-fno-omit-frame-pointer"] + SANITIZERS
    conf.env.LINKFLAGS += SANITIZERS

    portable.CC = portable.LINK_CC = ["clang"]
    portable.CFLAGS += ["-gline-tables-only", "-fsanitize=fuzzer-no-link"] + SANITIZERS
    # Warnings are GCC's job.
    portable.CFLAGS += ["-Wno-everything", "-Werror=implicit-function-declaration"]
    portable.LINKFLAGS += ["-fsanitize=fuzzer"] + SANITIZERS
    for variant, level in ("fuzz", "-O1"), ("fuzz_quick", "-O0"):
        conf.setenv(variant, portable.derive().detach())
        conf.env.CFLAGS += [level]


def build_fuzz(bld: Any) -> None:
    def sources(patterns: str, without: str = "") -> Any:
        return bld.path.ant_glob(patterns, excl=without)

    bld.objects(target="loops", includes=".", source=sources(BUSY_LOOPS, NOT_FUZZED),
                cflags="-fno-sanitize-coverage=trace-cmp")
    bld.stlib(target="product", includes=".", use=PACKAGES + ["loops"],
              source=sources("ib/*.c common/*.c server/**/*.c", f"{NOT_FUZZED} {BUSY_LOOPS}")
              + sources("server/membership/guard/kernel.c tests/fuzz/daemon/*.c"
                        " tests/support/codecs.c tests/support/settle.c tests/support/shapes.c"))
    bld.objects(target="driver", includes=".",
                source=sources("tests/fuzz/fuzz.c tests/fuzz/sandbox.c tests/ib/fake_device.c"))
    for source in sources("tests/fuzz/fuzz_*.c"):
        bld.program(target=f"bin/{source.name[:-2]}", source=[source], includes=".",
                    use="driver product cmocka popt")


def build(bld: Any) -> None:
    def library(name: str, sources: str, use: str, cflags: str = "") -> None:
        bld.stlib(name=name, target=f"lib/{name}", use=use, includes=".", cflags=cflags,
                  source=bld.path.ant_glob(sources, excl="**/main.c **/test_*.c"))

    def program(target: str, sources: str, use: str) -> None:
        bld.program(target=target, use=use, includes=".", source=bld.path.ant_glob(sources))

    def program_per_file(folder: str, pattern: str, use: str) -> None:
        for source in bld.path.ant_glob(pattern):
            program(f"{folder}/{source.name[:-2]}", source.srcpath(), use)

    def shared_library(name: str, symbols: str, use: str) -> None:
        """Takes what the list of symbols needs out of the static libraries."""
        listing = bld.path.find_node(symbols)
        wanted = re.findall(r"^\t(\w+);", listing.read(), re.MULTILINE)
        bld.shlib(features="c cshlib", name=f"shared-{name}", target=f"shared/{name}", use=use,
                  vnum=LIBRARY_VERSION,
                  linkflags=["-Wl,-z,defs", f"-Wl,--version-script={listing.abspath()}",
                             *(f"-Wl,--require-defined={symbol}" for symbol in wanted)])

    library("ibwrapper", "ib/*.c", "talloc tevent libibverbs librdmacm", "-fvisibility=hidden")
    library("common", "common/*.c", "talloc tevent tdb nettle libmnl")
    library("client", "client/*.c", "common")
    library("server", "server/**/*.c", "common ibwrapper gnutls libmnl")
    program("bin/ctdbd", "server/main.c", "server popt libmicrohttpd")
    program("bin/ctdb", "client/cli/**/*.c", "client popt jansson ncursesw")
    library("harness", "tests/harness/*.c", "client server popt jansson")
    program("bin/ctdb-harness", "tests/harness/main.c", "harness")
    if bld.variant != "sanitize":
        shared_library("ibwrapper", "ib/symbols.map", "ibwrapper")
        shared_library("ferry-client", "client/symbols.map", "client")
    if bld.cmd == "product":
        return

    program_per_file("examples", "examples/ibw_*.c", "ibwrapper")
    library("bench", "tests/bench/samples.c tests/bench/session.c", "common")
    program("bench/load", "tests/bench/load.c tests/bench/floor.c", "bench")
    program("bench/db-load", "tests/bench/db_load/*.c", "bench")
    program("bench/ibw-load", "tests/bench/ibw_load.c", "bench ibwrapper")
    program("bench/rdma-port", "tests/bench/rdma_port.c", "libibverbs librdmacm")
    program("bench/placement", "tests/bench/placement.c", "server")

    library("sim", "tests/sim/**/*.c", "server")
    program("sim/sim", "tests/sim/main.c", "sim popt")

    if bld.variant == "sanitize":
        library("support", "tests/support/*.c", "server cmocka")
        program_per_file("unit", "tests/unit/test_*.c", "support")
        library("ibwrig", "tests/rdma/ibw_*.c", "ibwrapper support")
        program_per_file("rdma", "tests/rdma/test_ibw*.c", "ibwrig")
        program_per_file("rdma", "tests/rdma/test_transport*.c", "support")
        program_per_file("ib", "tests/ib/test_ibw*.c", "ibwrig")
        program("ib/test_fake_device", "tests/ib/*fake_device.c", "ibwrig")
        bld.objects(name="shortage", includes=".",
                    source="tests/memory/shortage.c tests/ib/fake_device.c")
        program_per_file("memory", "tests/memory/test_*.c", "shortage support")
        program_per_file("client", "tests/client/test_*.c", "support client")
        program_per_file("examples", "examples/client_*.c", "client")
        program_per_file("harness", "tests/harness/test_*.c", "harness support")
    else:
        bld.shlib(target="failover/wall_clock", source="tests/failover/wall_clock.c")
        program("database/churn", "tests/database/churn.c tests/bench/db_load/database.c", "bench")
