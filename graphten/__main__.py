from graphten.cli import console

raise SystemExit(console())
