from graphten.cli import main

raise SystemExit(main())
