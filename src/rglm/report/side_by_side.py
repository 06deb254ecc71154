class MakeTables:
    pass
