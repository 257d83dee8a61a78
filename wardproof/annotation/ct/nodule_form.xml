<?xml version="1.0" encoding="UTF-8"?>
<!-- What a radiologist is asked about each mark. A copy of this can be given to a round. -->
<form>
  <question name="composition" label="Composition">
    <option value="solid">Solid</option>
    <option value="part_solid">Part-solid</option>
    <option value="ground_glass">Ground glass</option>
  </question>
  <question name="lobe" label="Lobe">
    <option value="right_upper">Right upper</option>
    <option value="right_middle">Right middle</option>
    <option value="right_lower">Right lower</option>
    <option value="left_upper">Left upper</option>
    <option value="lingula">Lingula</option>
    <option value="left_lower">Left lower</option>
  </question>
  <question name="laterality" label="Laterality">
    <option value="right">Right</option>
    <option value="left">Left</option>
  </question>
  <question name="spiculation" label="Spiculation">
    <option value="no">No</option>
    <option value="yes">Yes</option>
  </question>
  <question name="calcification" label="Calcification">
    <option value="none">None</option>
    <option value="partial">Partial</option>
    <option value="diffuse">Diffuse</option>
  </question>
</form>
