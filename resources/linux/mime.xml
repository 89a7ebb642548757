<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <!-- Whole names only: most .pb files belong to other programs. -->
  <mime-type type="application/x-tensorflow-saved-model">
    <comment>TensorFlow SavedModel</comment>
    <glob pattern="saved_model.pb" weight="80"/>
    <glob pattern="saved_model.pbtxt" weight="80"/>
    <glob pattern="saved_model.cpb" weight="80"/>
  </mime-type>
  <mime-type type="application/x-tensorflow-checkpoint-index">
    <comment>TensorFlow checkpoint index</comment>
    <glob pattern="*.index" weight="40"/>
  </mime-type>
  <mime-type type="application/x-keras">
    <comment>Keras model</comment>
    <sub-class-of type="application/zip"/>
    <glob pattern="*.keras"/>
  </mime-type>
</mime-info>
