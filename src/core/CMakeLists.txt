clarion_part(core PUBLIC thirdparty_fmt PRIVATE thirdparty_xxhash)
