from graftwood.splitters.base cimport SplitNode, Splitter
