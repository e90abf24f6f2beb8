from halfway.cli import main

main()
