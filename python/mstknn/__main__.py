from mstknn.cli import main

main()
