"""What a database user does for the tests of `ctdb top`. Its process has no pytest."""


def bounce(session, stop_file):
    database = session.attach("moving.tdb")
    while not stop_file.exists():
        database.increment(b"hot")
