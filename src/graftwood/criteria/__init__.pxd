from graftwood.criteria.base cimport Criteria, Summary
