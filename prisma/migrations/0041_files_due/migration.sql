ALTER TABLE tasks ADD COLUMN files_due boolean NOT NULL DEFAULT false;
