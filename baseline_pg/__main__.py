from baseline_pg.cli import main

main()
