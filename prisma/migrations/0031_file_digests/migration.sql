ALTER TABLE files ADD digest text;
