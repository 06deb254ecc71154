def read_table():
    pass
