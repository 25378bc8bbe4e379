-- Reads the sizes of a ranking. O(1).
-- KEYS: the board state, then the ranking's five keys.
-- ARGV: 1 if ties are dense, or 0.
-- Returns: the fields of a LoadMarker, or nil unless the ranking is loaded and complete.
local ranking = open_ranking(2, call('HGET', KEYS[1], 'epoch'), ARGV[1] == '1')
return ranking and {ranking.total, ranking.size, ranking.cut, call('ZCARD', ranking.values)}
