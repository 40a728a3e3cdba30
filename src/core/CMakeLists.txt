clarion_part(core PUBLIC thirdparty_fmt)
