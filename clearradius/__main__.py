from clearradius.cli import main

main()
