from scalebridge.cli.main import main

main()
