"""Pure statistics: agreement, ranking, classification and resampling."""
