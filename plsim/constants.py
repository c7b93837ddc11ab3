"""The method's constants that were set by simulation. The core reads its share on import.

`bench/ablation.py` switches each off in turn, on a design where it matters. Thresholds that were
chosen by judgement, and have no such measurement, stand beside the code that uses them.
"""

#: The working model frees every linear column if it then has at most this many for each row. With
#: independent columns that lengthens an interval by up to sqrt(2); with correlated ones, by more.
ALL_FREE = 1 / 2

#: It frees the whole index if that has at most this many columns for each row.
INDEX_FREE = 1 / 8

#: If more free index columns than this were not selected, only the correction moves them.
MOST_TURNED = 32

#: Columns that follow the index are freed too, until the linear part has this many for each row.
CONFOUNDERS_FREE = 1 / 4

#: The chance that some linear column is taken to bend with the index, though none does.
BENT_BY_CHANCE = 0.1

#: A term with many weak confounders gives up this share of its variance to adjust for them.
CROWDED_COST = 0.4

#: A sandwich with this many degrees of freedom is raised halfway to the modelled variance.
RELIABLE_DF = 15.0

#: alpha's variances are multiplied by 1 + (its mean squared error / VAGUE)^2,
VAGUE = 0.3
#: but at most by this, which is also the factor where the noise's weights are estimated.
MOST_WIDENING = 1.3

#: A slope of the link whose squared t statistic is this counts half, in the information on alpha.
SLOPE_T_SQUARED = 8.0

#: Where rows are sparse, a slope counts as at most this many times the link's rise over more rows.
SPIKE_RATIO = 1.5

#: A slope that exceeds the link's secants by this share is scaled down to them; by less, in part.
SLOPE_EXCESS = 0.15

#: The test of a constant link allows this much for the search over directions and bandwidths.
SEARCH_FACTOR = 25.0

#: It clips the link at this many root mean squares, or its few largest values would drown the rest.
LINK_CLIP = 1.5

#: And it distrusts the link at rows whose leverage is over this many times the average.
THIN_WINDOW = 4.0

#: The link's chance wiggles deepen by this times the index's squared error, in bandwidths.
WIGGLE_GAIN = 3.5

#: What a degree of freedom of the link adds to its cross-validated chi-square.
LINK_DF_PRICE = 1.0
