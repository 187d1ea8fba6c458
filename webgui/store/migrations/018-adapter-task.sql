-- Each task has an active adapter of its own: that of the model's last activation for the task,
-- unless an activation of none has followed.
ALTER TABLE adapters ADD COLUMN task TEXT NOT NULL DEFAULT 'completion';
