"""Workers on all nodes, and one random fault after another."""
import itertools
import random
import signal
import time
from collections import Counter
from contextlib import suppress

from tests.database.history import History, Loss
from tests.database.worker import PERSISTENT_NAME, read_diary, visit_all, work
from tests.support.database import PERSISTENT
from tests.support.user import Ended
from tools.cluster import wait_for

WORKERS_PER_NODE = 2
TUNABLES = {"VacuumInterval": 1, "VacuumFastPathCount": 2, "DatabaseHashSize": 257}


class Shift:
    """A worker, from its start until it ends."""

    def __init__(self, user, diary, function, *args):
        self.user = user
        self.diary = diary
        diary.touch()
        self.pending = user.begin.run(function, diary, *args)

    def has_committed_after(self, offset):
        with self.diary.open("rb") as file:
            file.seek(offset)
            return b'"committed"' in file.read()


class Load:
    def __init__(self, scene, make_user, seed):
        self.scene = scene
        self.make_user = make_user
        self.rng = random.Random(seed)
        self.seeds = (f"{seed}.{number}" for number in itertools.count())
        self.directory = scene[0].base.parent
        self.stop_file = self.directory / "stop"
        self.diaries = (self.directory / f"w{number}" for number in itertools.count())
        self.history = History()
        self.faults = Counter()
        self.shifts = [self.hire(pnn) for pnn in sorted(scene.everyone) * WORKERS_PER_NODE]

    def hire(self, pnn):
        return Shift(self.make_user(self.scene[pnn]), next(self.diaries), work, next(self.seeds),
                     self.stop_file)

    def bury(self, shift):
        """Only the guard may end a worker, and that means that the node has lost its records."""
        with suppress(Ended):
            shift.pending.result()
        shift.user.wait_killed()
        shift.user.close()
        last_seen = read_diary(shift.diary, shift.user.pnn, self.history)
        if last_seen:
            self.history.losses.append(Loss(shift.user.pnn, last_seen, time.monotonic()))

    def wait_progress(self, pnns):
        """Until every worker on these nodes has committed again. Replaces those that are killed."""
        offsets = {shift: shift.diary.stat().st_size for shift in self.shifts}

        def has_progressed(index):
            shift = self.shifts[index]
            if shift.pending.is_done():
                self.bury(shift)
                shift = self.shifts[index] = self.hire(shift.user.pnn)
            return shift.has_committed_after(offsets.get(shift, 0))

        chosen = [index for index, shift in enumerate(self.shifts) if shift.user.pnn in pnns]
        wait_for(f"progress on nodes {pnns}", lambda: all([*map(has_progressed, chosen)]))

    def outlast(self, victim):
        others = self.scene.everyone - {victim}
        self.scene.wait_view(others)
        self.wait_progress(others)

    def hesitate(self, _victim):
        """For about as long as it takes to be left out."""
        time.sleep(self.rng.uniform(0.1, 1.4) * self.scene.timeout_s)

    def kill(self, victim, meanwhile):
        self.scene[victim].kill()
        meanwhile(victim)
        self.scene.launch(victim)

    def hang(self, victim, meanwhile):
        self.scene[victim].send_signal(signal.SIGSTOP)
        meanwhile(victim)
        self.scene[victim].send_signal(signal.SIGCONT)

    def cut(self, victim, meanwhile):
        self.scene.network.cut(victim)
        meanwhile(victim)
        self.scene.network.heal(victim)

    def shut_down(self, victim, meanwhile):
        assert self.scene[victim].stop() == 0
        meanwhile(victim)
        self.scene.launch(victim)

    def rounds(self):
        """Each kind of fault comes once before any comes again."""
        while True:
            for meanwhile in self.outlast, self.hesitate:
                for fault in self.rng.sample([self.kill, self.hang, self.cut, self.shut_down], 4):
                    yield fault, meanwhile

    def run(self, seconds):
        end, everyone = time.monotonic() + seconds, self.scene.everyone
        self.wait_progress(everyone)
        for fault, meanwhile in self.rounds():
            if time.monotonic() > end and len(self.faults) == 4:
                break
            time.sleep(self.rng.uniform(0, 0.3))
            victim = self.rng.choice(sorted(everyone))
            print(f"{time.monotonic():.3f}: {fault.__name__} node {victim}, {meanwhile.__name__}")
            fault(victim, meanwhile)
            self.faults[fault.__name__] += 1
            self.scene.wait_view(everyone)
            self.wait_progress(everyone)
        self.finish()
        return self.history

    def finish(self):
        self.stop_file.touch()
        for shift in self.shifts:
            self.collect(shift)
        self.collect(Shift(self.make_user(self.scene[0]), next(self.diaries), visit_all))
        for node in self.scene.cluster:
            ledger = self.make_user(node).attach(PERSISTENT_NAME, PERSISTENT)
            self.history.copies[node.pnn] = ledger.values()

    def collect(self, shift):
        shift.pending.result()
        read_diary(shift.diary, shift.user.pnn, self.history)
