train: images/train
val: images/val
test: images/test
nc: 2
names:
  0: pedestrian
  1: car
