"""For ParaView's pvpython: draws the Mach number in airfoil's flow.vtu, as flow.png."""

from paraview import simple

flow = simple.CellDatatoPointData(simple.OpenDataFile("flow.vtu"))

# q is the density, the two momenta and the energy, and the ratio of specific heats is 1.4.
momentum_squared = "(p_q_1^2 + p_q_2^2)"
pressure = f"0.4 * (p_q_3 - {momentum_squared} / (2 * p_q_0))"
mach = simple.Calculator(
    flow, ResultArrayName="Mach", Function=f"sqrt({momentum_squared} / (1.4 * p_q_0 * {pressure}))"
)

view = simple.CreateRenderView(ViewSize=[900, 450], OrientationAxesVisibility=0, CameraParallelProjection=1)
view.UseColorPaletteForBackground = 0
view.Background = [1, 1, 1]
shown = simple.Show(mach, view)
shown.Ambient, shown.Diffuse = 1, 0
simple.ColorBy(shown, ("POINTS", "Mach"))
colours = simple.GetColorTransferFunction("Mach", NumberOfTableValues=24)
colours.RescaleTransferFunction(0.1, 0.7)
shown.SetScalarBarVisibility(view, True)
bar = simple.GetScalarBar(colours, view)
bar.TitleColor = bar.LabelColor = [0, 0, 0]
bar.WindowLocation = "Upper Right Corner"
bar.RangeLabelFormat = "%.1f"

simple.Render(view)
view.CameraPosition, view.CameraFocalPoint, view.CameraParallelScale = [0.55, 0.08, 1], [0.55, 0.08, 0], 0.45
simple.SaveScreenshot("flow.png", view)
