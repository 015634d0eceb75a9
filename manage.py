#!/usr/bin/env python
"""ReviewHub's commands, from a checkout. An installed copy has them as `reviewhub`."""

from reviewhub.cli import main

if __name__ == "__main__":
    main()
