<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-gguf">
    <comment>GGUF model</comment>
    <icon name="tierscope"/>
    <glob pattern="*.gguf"/>
    <magic priority="50">
      <match type="string" offset="0" value="GGUF"/>
    </magic>
  </mime-type>
  <mime-type type="application/x-onnx">
    <comment>ONNX model</comment>
    <icon name="tierscope"/>
    <glob pattern="*.onnx"/>
  </mime-type>
</mime-info>
