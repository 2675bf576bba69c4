from lullwatch_host.cli import main

main()
