from weathersyn.cli import main

main()
