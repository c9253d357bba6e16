"""What can be worked out from a model: shapes, costs, statistics, groups, faults and differences."""
