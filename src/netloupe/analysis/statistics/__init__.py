"""Statistics of a weight's values, computed in chunks so that memory use stays small."""

from netloupe.analysis.statistics.codes import CodeUse
from netloupe.analysis.statistics.distribution import Histogram, Int8Noise
from netloupe.analysis.statistics.report import Statistics, statistics_of, summary_of
from netloupe.analysis.statistics.summary import ChannelRanges, Summary

__all__ = [
    "ChannelRanges",
    "CodeUse",
    "Histogram",
    "Int8Noise",
    "Statistics",
    "Summary",
    "statistics_of",
    "summary_of",
]
