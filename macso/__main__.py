from macso.cli import main

main()
