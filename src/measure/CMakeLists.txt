clarion_part(measure PUBLIC clarion_core)
