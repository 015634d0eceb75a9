"""Write what the release tests compare with. docs/admins/compatibility.md says when."""

import argparse
import os
import tempfile

import django

from tests.support.processes import clean_environment


def main():
    parser = argparse.ArgumentParser("python -m tests.release", description=__doc__)
    parser.add_argument("what", choices=["snapshots", "hub"])
    what = parser.parse_args().what
    with tempfile.TemporaryDirectory() as home:
        kept = clean_environment()
        os.environ.clear()
        os.environ.update(kept, REVIEWHUB_HOME=home, DJANGO_SETTINGS_MODULE="reviewhub.settings")
        django.setup()
        from tests.release import making, surface

        {"snapshots": surface, "hub": making}[what].write()


if __name__ == "__main__":
    main()
