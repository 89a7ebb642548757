<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>{id}</id>
  <name>SavedModel Explorer</name>
  <summary>Open TensorFlow models without TensorFlow</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <description>
    <p>
      Opens SavedModels, checkpoints and Keras files offline. It shows what to send a model,
      what is in it, why it will not load, and what changed between two versions.
    </p>
  </description>
  <launchable type="desktop-id">{id}.desktop</launchable>
  <provides>
    <binary>savedmodel-explorer</binary>
  </provides>
  <content_rating type="oars-1.1"/>
  <releases>
    <release version="{version}" date="2026-12-25"/>
  </releases>
</component>
