<CustomLayer name="Snake" type="SimpleGPU" version="1">
  <Kernel entry="snake">
    <Source filename="snake.cl"/>
    <Define name="ALPHA" type="float" param="alpha" default="1.0f"/>
  </Kernel>
  <Buffers>
    <Tensor arg-index="0" type="input" port-index="0" format="BFYX"/>
    <Tensor arg-index="1" type="output" port-index="0" format="BFYX"/>
  </Buffers>
  <WorkSizes global="X, Y, B * F"/>
</CustomLayer>
