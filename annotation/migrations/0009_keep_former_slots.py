from django.db import migrations

KEEP = """
CREATE FUNCTION keep_former_slot() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO annotation_formerslot (holder_id, pack_id, seconds)
  SELECT OLD.holder_id, OLD.pack_id, OLD.seconds WHERE EXISTS (
    SELECT FROM annotation_item item JOIN annotation_label own ON own.item_id = item.id
    WHERE item.pack_id = OLD.pack_id AND own.annotator_id = OLD.holder_id AND own.final);
  RETURN NULL;
END $$;
CREATE TRIGGER keep_former_slot AFTER UPDATE OF holder_id ON annotation_slot FOR EACH ROW
WHEN (OLD.holder_id IS NOT NULL AND OLD.holder_id IS DISTINCT FROM NEW.holder_id)
EXECUTE FUNCTION keep_former_slot()
"""


class Migration(migrations.Migration):
    dependencies = [("annotation", "0008_former_slots_and_scheme_names")]

    operations = [migrations.RunSQL(KEEP, "DROP FUNCTION keep_former_slot CASCADE")]
