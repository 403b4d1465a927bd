# What compiled extensions may use beside graftwood.criteria. The manual describes each name.

from graftwood.criteria.base cimport Block, register
from graftwood.criteria.blocks cimport score_inlined
from graftwood.ensemble.neighbours cimport Tally, add
from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, reserve
from graftwood.simd cimport cloned_void, inlined_void, prefetch
