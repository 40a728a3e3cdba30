clarion_part(bench PUBLIC clarion_inspect PRIVATE thirdparty_json)
