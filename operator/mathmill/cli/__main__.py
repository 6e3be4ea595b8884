from mathmill.cli.main import main

main()
