"""Reads Prometheus's text format, without the help of the product."""
import re
import subprocess

from tests.support.commands import output


class Samples:
    def __init__(self, text):
        self.text = text
        self.all = [(name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value))
                    for name, labels, value in re.findall(r"^ferry_(\w+)(.*) (\S+)$", text, re.M)]

    def values(self, name, **wanted):
        return [value for each, labels, value in self.all
                if each == name and wanted.items() <= labels.items()]

    def __call__(self, name, **wanted):
        value, = self.values(name, **wanted)
        return value

    def assert_sound(self):
        done = subprocess.run(["promtool", "check", "metrics"], input=self.text, text=True,
                              capture_output=True)
        assert (done.returncode, done.stdout + done.stderr) == (0, "")
        series = [(name, *labels.items()) for name, labels, _ in self.all]
        assert len(set(series)) == len(series)


def metrics(node, *options):
    return Samples(output(node, *options, "metrics"))
