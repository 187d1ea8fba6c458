ALTER TABLE usage ADD COLUMN refused INTEGER NOT NULL DEFAULT 0; -- before any model was asked
-- For the estimate of acceptance: suggestions, and those that their user's next text had in it.
ALTER TABLE usage ADD COLUMN offered INTEGER NOT NULL DEFAULT 0;
ALTER TABLE usage ADD COLUMN kept INTEGER NOT NULL DEFAULT 0;
