"""Updates a player's search terms in the transaction of a rename."""

from rankings.features.search.indexing import reindex_players

after_rename = reindex_players
