from enum import IntEnum

class Method(IntEnum):
    TWO_CLASSES = 0
    GINI = 1
    ENTROPY = 2
    SQUARES = 3
    BLOCKS = 4

class NodeLoader: ...
