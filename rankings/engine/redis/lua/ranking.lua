-- Shared by the scripts that open a ranking. Its five keys are in KEYS, in the order of RankingKeys.
local call = redis.call

-- Opens the ranking whose keys start at KEYS[first]. Returns nil unless it is complete and has this `epoch`.
local function open_ranking(first, epoch, dense)
  local marker, order, entrants, values, tail = unpack(KEYS, first, first + 4)
  local fields = call('HMGET', marker, 'epoch', 'total', 'size', 'cut', 'expires')
  if not epoch or fields[1] ~= epoch then return nil end
  local total, size = tonumber(fields[2]), tonumber(fields[3])
  if call('ZCARD', order) ~= size or call('HLEN', entrants) ~= size then return nil end
  if dense and size > 0 and call('EXISTS', values) == 0 then return nil end
  if total > size and call('EXISTS', tail) == 0 then return nil end
  return {
    marker = marker, order = order, entrants = entrants, values = values, tail = tail,
    total = total, size = size, cut = fields[4], expires = fields[5],
  }
end
