from minerule_sql.command.main import main

main()
