from wardproof.cli.main import main

main()
