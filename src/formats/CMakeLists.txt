clarion_part(formats PUBLIC clarion_core PRIVATE thirdparty_stb)
